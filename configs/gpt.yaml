# A small GPT that predicts the next character of Newton's Opticks, from up to 128 before it.
model:
  layers:
    - {name: characters, type: data}
    - {name: vectors, type: embedding, size: 96}
    - {name: body, type: transformer_decoder, num_heads: 4, rotary_base: 10000, drop_rate: 0.1, repeat: 3}
    - {name: out, type: fc, active_type: softmax}
    - {name: next, type: data}
    - {name: cost, type: cross_entropy, inputs: [out, next]}
data:
  train: opticks/opticks.txt
  test: opticks/opticks-test.txt
  text: {layer: characters, next_layer: next, steps: 128}
  validation: 0.05
optimizer: {learning_method: adamw, learning_rate: 6e-3, decay_rate: 0.1, learning_rate_schedule: cosine, gradient_clipping_norm: 1}
training: {batch_size: 8, num_passes: 12, seed: 1}
