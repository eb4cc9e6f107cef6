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
    - &narrow {<<: *conv, filters: 24}
    - MaxPooling2D
    - *norm
    - ReLU
    - {type: Residual, layers: [*narrow, *norm, ReLU, *narrow, *norm, ReLU]}
    - {<<: *conv, filters: 48}
    - MaxPooling2D
    - *norm
    - ReLU
    - &wide {<<: *conv, filters: 96}
    - MaxPooling2D
    - *norm
    - ReLU
    - {type: Residual, layers: [*wide, *norm, ReLU, *wide, *norm, ReLU]}
    - GlobalMaxPooling2D
    - {type: Dense, name: last, units: 10, use_bias: false}
    - {type: Rescaling, scale: 0.125}   # small logits let the learning rate be high
    - Softmax
  expect: {params: 232520}
train:
  optimizer:
    type: Muon
    learning_rate: 0.008
    weight_decay: 0.1
    momentum: 0.9
    ns_steps: 4
    convolutions: true
    exclude_layers: [last]
    adam_beta_2: 0.99
    adam_lr_ratio: 3
  schedule: {type: one_cycle, warmup: 0.05}
  label_smoothing: 0.1
  augment: {flip: true, shift: 1}
  batch_size: 128
  epochs: 7
