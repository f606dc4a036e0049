name: linear
rows: 400  # how many to generate
features: 2  # columns
noise: 0.5  # its standard deviation
