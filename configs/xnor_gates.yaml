# yaml-language-server: $schema=schema.json
# XNOR from weights set by hand, with no training: nnlab predict xnor_gates --test-index 0-3
# The output unit's weights are stated in the study notes, as are its sums for 00, 01, 10 and 11:
# about 10, −10, −10 and 10. The hidden weights are ours, and the counts are derived.
data:
  source: xnor
model:
  input: [2]
  layers:
    # A kernel has a row for each input and a column for each unit. The first unit is AND.
    # The second is NOR; the notes call it OR, but their own table needs NOR.
    - type: Dense
      units: 2
      activation: sigmoid
      weights: {kernel: [[20, -20], [20, -20]], bias: [-30, 10]}
      expect: {params: 2*2 + 2}
    # OR of the two.
    - type: Dense
      units: 1
      activation: sigmoid
      weights: {kernel: [[20], [20]], bias: [-10]}
      expect: {params: 2*1 + 1}
  expect: {params: 9}
