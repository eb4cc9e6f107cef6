# yaml-language-server: $schema=schema.json
# Learns the digits 5 to 9 from three examples of each. Its lower layers come, frozen, from a
# shallower network that learnt 0 to 4. The counts are derived. To compare with training from scratch:
#   nnlab train transfer model.transfer=null model.layers.0.trainable=true model.layers.2.trainable=true
data:
  source: mnist_sample
  classes: [5, 6, 7, 8, 9]
  limit: 15
model:
  input: [28, 28, 1]
  transfer: {run: transfer_source, layers: 4}   # a run folder, or a config to train first
  layers:
    - {type: Conv2D, filters: 16, kernel_size: 5, activation: relu, trainable: false, expect: {params: 416}}
    - {type: MaxPooling2D, pool_size: 2}
    - {type: Conv2D, filters: 32, kernel_size: 3, activation: relu, trainable: false, expect: {params: 4640}}
    - {type: MaxPooling2D, pool_size: 2}
    - {type: Flatten, expect: {shape: [5*5*32]}}
    - {type: Dense, units: 64, activation: relu, expect: {params: 800*64 + 64}}
    - {type: Dense, units: 5, activation: softmax, expect: {params: 64*5 + 5}}
  expect: {params: 56645}
train:
  optimizer: adam
  epochs: 100
