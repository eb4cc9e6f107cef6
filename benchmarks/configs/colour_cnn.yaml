data: {source: colour.npz}
model:
  input: [32, 32, 3]
  layers:
    - &conv {type: Conv2D, filters: 32, kernel_size: 3, padding: same}
    - &norm {type: BatchNormalization, momentum: 0.9}
    - ReLU
    - MaxPooling2D
    - {type: Dropout, rate: 0.2}
    - {<<: *conv, filters: 64}
    - *norm
    - ReLU
    - MaxPooling2D
    - {type: Dropout, rate: 0.3}
    - Flatten
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, units: 10, activation: softmax}
train: {batch_size: 64, epochs: 3}
