name: moons
rows: 400  # how many to generate
features: 2  # columns
noise: 0.25  # its standard deviation
