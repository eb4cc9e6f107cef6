# yaml-language-server: $schema=schema.json
# fashion_cnn's network with a better recipe: about the same accuracy in a fifth of the time.
# The recipe was chosen on a validation split. The count is derived.
data:
  source: fashion_mnist
  validation: 0
  limit: 45000   # two passes over three quarters of the examples learn more than one over all
model:
  input: [28, 28, 1]
  layers:
    - {type: Rescaling, scale: 0.011, offset: -0.8}   # pixels to a mean of 0 and a spread of 1
    - {type: Conv2D, name: first, filters: 32, kernel_size: 3, activation: relu}
    - {type: MaxPooling2D, pool_size: 2}
    - {type: Conv2D, filters: 64, kernel_size: 3, activation: relu}
    - {type: MaxPooling2D, pool_size: 2}
    - {type: Conv2D, filters: 64, kernel_size: 3, activation: relu}
    - {type: Flatten}
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, name: last, units: 10, activation: softmax}
  expect: {params: 93322}
train:
  optimizer:
    type: Muon
    learning_rate: 0.008
    weight_decay: 0.2
    momentum: 0.8
    ns_steps: 4
    convolutions: true
    exclude_layers: [first, last]
    adam_beta_2: 0.99
  schedule: {type: one_cycle, warmup: 0.05}
  label_smoothing: 0.1
  batch_size: 128
  epochs: 2
