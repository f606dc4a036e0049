name: quantized
_target_: randstab.QuantizedLinear
standardise: true  # every fit first fills, encodes and standardises the columns
bits: 2
nonzero: 0.5  # a share or a count
random_features: null
gamma: null
feature_seed: 0
grid: {bits: [1, 2, 4, 8]}  # what study=selection tries
