# yaml-language-server: $schema=schema.json
# A small residual network for the best Fashion-MNIST accuracy that a few minutes of CPU can buy.
# The recipe was chosen on a validation split. The count is derived.
data:
  source: fashion_mnist
  validation: 0
model:
  input: [28, 28, 1]
  layers:
    # BatchNormalization supplies the bias. Pooling before it leaves it a quarter of the work.
    - &conv {type: Conv2D, filters: 8, kernel_size: 3, padding: same, use_bias: false}
    - &norm {type: BatchNormalization, momentum: 0.8}
    - ReLU
    - {<<: *conv, filters: 32}
    - MaxPooling2D
    - *norm
    - ReLU
    - &middle {<<: *conv, filters: 64}
    - MaxPooling2D
    - *norm
    - ReLU
    - {type: Residual, layers: [*middle, *norm, ReLU, *middle, *norm, ReLU]}
    - {<<: *conv, filters: 128}
    - {type: MaxPooling2D, padding: same}
    - *norm
    - ReLU
    - Flatten   # the clothes are centred, so where a feature lies tells a lot
    - {type: Dense, units: 128, use_bias: false}
    - *norm
    - ReLU
    - {type: Dense, name: last, units: 10, use_bias: false}
    - {type: Rescaling, scale: 0.125}   # small logits let the learning rate be high
    - Softmax
  expect: {params: 433640}
train:
  optimizer:
    type: Muon
    learning_rate: 0.012
    weight_decay: 0.15
    momentum: 0.9
    ns_steps: 4
    convolutions: true
    exclude_layers: [last]
    adam_beta_2: 0.99
    adam_lr_ratio: 3
  schedule: {type: one_cycle, warmup: 0.05}
  label_smoothing: 0.1
  augment: {shift: 1}
  batch_size: 128
  epochs: 5
