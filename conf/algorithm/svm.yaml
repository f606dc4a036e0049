name: svm
_target_: randstab.SVM
for_regression: randstab.SVR
standardise: true  # every fit first fills, encodes and standardises the columns
C: 1.0
kernel: rbf  # linear, poly, rbf or laplacian
gamma: null  # 1 / n_features
degree: 3
coef0: 0.0
intercept: true
tol: 1.0e-9
max_iter: 10000000
device: cpu  # cuda or auto
grid: {C: [0.1, 1, 10, 100], gamma: [0.003, 0.03, 0.3]}  # what study=selection tries
