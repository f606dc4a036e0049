name: crammer_singer
_target_: randstab.CrammerSinger
standardise: true  # every fit first fills, encodes and standardises the columns
C: 1.0
kernel: rbf
gamma: null
degree: 3
coef0: 0.0
tol: 1.0e-8
max_iter: 100000
device: cpu  # cuda or auto
grid: {C: [0.1, 1, 10], gamma: [0.003, 0.03, 0.3]}  # what study=selection tries
