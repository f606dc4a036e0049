name: mlp
_target_: randstab.MLP
standardise: true  # every fit first fills, encodes and standardises the columns
hidden_units: 10  # 0 is linear; a list gives layers
activation: tanh
optimizer: auto  # Adam, on a standardised target if it is a value; or adam, sgd or cg
steps: 100
epochs: null  # in place of steps
learning_rate: null  # 0.03 for auto, else 0.01
momentum: 0.0
batch_size: null
alpha: 0.0
loss: squared  # log gives probabilities
device: cpu
dtype: float32
grid: {hidden_units: [0, 2, 5, 10]}  # what study=selection tries
