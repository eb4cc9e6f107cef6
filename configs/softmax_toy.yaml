# yaml-language-server: $schema=schema.json
# The smallest classifier: three units, each a straight line through the plane, and a softmax.
# No study note describes this network. Its shape is our reading of its name, and its count is derived.
data:
  source: blobs          # three seeded clouds of 2-D points; the test points are drawn separately
model:
  input: [2]
  layers:
    - {type: Dense, units: 3, activation: softmax, expect: {params: 2*3 + 3}}
  expect: {params: 9}
train:
  optimizer: {type: SGD, learning_rate: 0.1}
  batch_size: 30
  epochs: 30
