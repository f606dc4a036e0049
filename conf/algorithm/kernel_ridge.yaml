name: kernel_ridge
_target_: randstab.KernelRidge
standardise: true  # every fit first fills, encodes and standardises the columns
alpha: 1.0
kernel: rbf  # linear, poly, rbf or laplacian
gamma: null  # 1 / n_features
degree: 3
coef0: 1.0
device: cpu  # cuda or auto
grid: {alpha: [10, 1, 0.1, 0.01], gamma: [0.003, 0.03, 0.3]}  # what study=selection tries
