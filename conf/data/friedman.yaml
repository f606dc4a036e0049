name: friedman
rows: 400  # how many to generate
features: 5  # columns
noise: 1.0  # its standard deviation
