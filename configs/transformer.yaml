# yaml-language-server: $schema=schema.json
# One transformer block, on the question of lstm_tokens: which of two tokens comes first? The counts are derived.
data:
  source: tokens
model:
  input: [12]
  layers:
    - {type: Embedding, input_dim: 10, output_dim: 16, expect: {params: 10*16}}
    - type: Residual
      layers:
        # The query, the key and the value each have a Dense layer from 16 features to 2 heads of 8.
        # A fourth Dense layer joins the heads. The sequence's length does not count.
        # Attention alone cannot tell the order of the steps. Here it can, because a step sees only earlier ones.
        - {type: MultiHeadAttention, num_heads: 2, key_dim: 8, use_causal_mask: true, expect: {params: 3*(16*2*8 + 2*8) + (2*8*16 + 16)}}
    - {type: LayerNormalization, expect: {params: 2*16}}
    # The same two Dense layers work on every step.
    - type: Residual
      layers:
        - {type: Dense, units: 32, activation: relu, expect: {params: 16*32 + 32}}
        - {type: Dense, units: 16, expect: {params: 32*16 + 16}}
    - {type: LayerNormalization, expect: {params: 2*16}}
    - GlobalAveragePooling1D
    - {type: Dense, units: 1, activation: sigmoid, expect: {params: 16*1 + 1}}
  expect: {params: 2401}
train:
  optimizer: {type: Adam, learning_rate: 0.005}
  epochs: 8
