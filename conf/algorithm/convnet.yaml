# For rows of 28 x 28 pixels. Copy it for a module of your own.
name: convnet
_target_: randstab.TorchModule
module:
  _target_: torch.nn.Sequential
  _args_:
    - {_target_: torch.nn.Unflatten, dim: 1, unflattened_size: [1, 28, 28]}
    - {_target_: torch.nn.Conv2d, in_channels: 1, out_channels: 8, kernel_size: 5, stride: 2}
    - {_target_: torch.nn.ReLU}
    - {_target_: torch.nn.Conv2d, in_channels: 8, out_channels: 16, kernel_size: 3, stride: 2}
    - {_target_: torch.nn.ReLU}
    - {_target_: torch.nn.Flatten}
    - {_target_: torch.nn.Dropout, p: 0.25}
    - {_target_: torch.nn.Linear, in_features: 400, out_features: 10}
optimizer: adamw  # any of torch.optim's, or cg
learning_rate: 0.01
epochs: 5
batch_size: 32
alpha: 0.0
loss: log
early_stopping: false
device: cpu
