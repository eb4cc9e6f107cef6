# yaml-language-server: $schema=schema.json
# Which of two tokens comes first in a sequence? The answer needs memory. The counts are derived.
data:
  source: tokens
model:
  input: [12]
  layers:
    # A vector for each of 10 tokens, and no bias. The sequence's length does not count.
    - {type: Embedding, input_dim: 10, output_dim: 8, expect: {params: 10*8, shape: [12, 8]}}
    # Four gates, each a Dense layer over the 8 inputs and the 16 units' own last state.
    # A SimpleRNN has one such layer; a GRU has three, each with two biases.
    - {type: LSTM, units: 16, expect: {params: 4*(8*16 + 16*16 + 16), shape: [16]}}
    - {type: Dense, units: 1, activation: sigmoid, expect: {params: 16*1 + 1}}
  expect: {params: 1697}
train:
  optimizer: {type: Adam, learning_rate: 0.01}
  epochs: 8
