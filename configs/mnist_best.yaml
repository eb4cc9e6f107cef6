# yaml-language-server: $schema=schema.json
# A small convolutional network for the best MNIST accuracy that under a minute of CPU can buy.
# The recipe was chosen on a validation split. The count is derived.
data:
  source: mnist
  validation: 0
model:
  input: [28, 28, 1]
  layers:
    # BatchNormalization supplies the bias. Pooling before it leaves it a quarter of the work.
    - &conv {type: Conv2D, filters: 16, kernel_size: 5, use_bias: false}
    - MaxPooling2D
    - BatchNormalization
    - ReLU
    - {<<: *conv, filters: 48, kernel_size: 3}
    - BatchNormalization
    - ReLU
    - {<<: *conv, filters: 48, kernel_size: 3}
    - MaxPooling2D
    - BatchNormalization
    - ReLU
    - Flatten
    - {type: Dense, units: 128, use_bias: false}
    - BatchNormalization
    - ReLU
    - {type: Dense, name: last, units: 10, activation: softmax}
  expect: {params: 128602}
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
  schedule: {type: one_cycle, warmup: 0.05}
  label_smoothing: 0.1
  augment: {shift: 1, rotation: 8, zoom: 0.1}
  batch_size: 128
  epochs: 3
