# yaml-language-server: $schema=schema.json
# Two convolutions, for their shapes alone: there is no data, so this is for `summary`.
# The first shape is stated in the study notes; the rest is derived.
model:
  input: [32, 32, 3]
  layers:
    # A 5×5 window fits 32 − 5 + 1 = 28 times, and each filter spans all three channels.
    - {type: Conv2D, filters: 6, kernel_size: 5, activation: relu, expect: {params: 456, shape: [28, 28, 6]}}
    - {type: Conv2D, filters: 10, kernel_size: 5, activation: relu, expect: {params: 1510, shape: [24, 24, 10]}}
  expect: {params: 1966}
