data: {source: tokens.npz}
model:
  input: [60]
  layers:
    - {type: Embedding, input_dim: 5000, output_dim: 32, mask_zero: true}
    - {type: LSTM, units: 32}
    - {type: Dense, units: 2, activation: softmax}
train: {epochs: 3}
