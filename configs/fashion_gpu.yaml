# yaml-language-server: $schema=schema.json
# A wide residual network for a GPU; on a CPU it takes hours. The count is derived.
# docs/gpu.md gives its measured accuracy and time.
data:
  source: fashion_mnist
  validation: 0
model:
  input: [28, 28, 1]
  layers:
    - &conv {type: Conv2D, filters: 64, kernel_size: 3, padding: same, use_bias: false}
    - &norm {type: BatchNormalization, momentum: 0.8}
    - ReLU
    - &narrow {<<: *conv, filters: 128}
    - MaxPooling2D
    - *norm
    - ReLU
    - {type: Residual, layers: [*narrow, *norm, ReLU, *narrow, *norm, ReLU]}
    - {<<: *conv, filters: 256}
    - MaxPooling2D
    - *norm
    - ReLU
    - &wide {<<: *conv, filters: 512}
    - MaxPooling2D
    - *norm
    - ReLU
    - {type: Residual, layers: [*wide, *norm, ReLU, *wide, *norm, ReLU]}
    - GlobalMaxPooling2D
    - {type: Dense, units: 10, use_bias: false}
    - {type: Rescaling, scale: 0.125}   # small logits let the learning rate be high
    - Softmax
  expect: {params: 9*(64 + 64*128 + 2*128^2 + 128*256 + 256*512 + 2*512^2) + 4*(64 + 3*128 + 256 + 3*512) + 5120}
train:
  optimizer: {type: SGD, learning_rate: 0.4, momentum: 0.9, nesterov: true, weight_decay: 5e-3}
  schedule: {type: cosine, warmup: 0.2}
  label_smoothing: 0.1
  augment: {flip: true, shift: 2, erasing: 0.5}
  precision: mixed
  batch_size: 512
  epochs: 24
