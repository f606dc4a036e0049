name: two_gaussians
rows: 400  # how many to generate
features: 2  # columns
noise: 1.0  # its standard deviation
