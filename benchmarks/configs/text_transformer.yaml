data: {source: tokens.npz}
model:
  input: [60]
  layers:
    - {type: Embedding, input_dim: 5000, output_dim: 32}
    - {type: Residual, layers: [{type: MultiHeadAttention, num_heads: 2, key_dim: 16}]}
    - LayerNormalization
    - {type: Residual, layers: [{type: Dense, units: 64, activation: relu}, {type: Dense, units: 32}]}
    - LayerNormalization
    - GlobalAveragePooling1D
    - {type: Dense, units: 2, activation: softmax}
train: {epochs: 3}
