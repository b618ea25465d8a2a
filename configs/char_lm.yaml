# Predicts the next character of Newton's Opticks. The state carries on from batch to batch, so the
# model remembers more than the 64 characters that a gradient goes back through.
model:
  layers:
    - {name: characters, type: data}
    - {name: vectors, type: embedding, size: 32}
    - {name: rnn, type: lstm, size: 192, drop_rate: 0.1}
    - {name: out, type: fc, active_type: softmax}
    - {name: next, type: data}
    - {name: cost, type: cross_entropy, inputs: [out, next]}
data:
  train: opticks/opticks.txt
  test: opticks/opticks-test.txt
  text: {layer: characters, next_layer: next, steps: 64}
  validation: 0.05
optimizer: {learning_method: adam, learning_rate: 1e-2, learning_rate_schedule: cosine, gradient_clipping_norm: 1}
training: {batch_size: 24, num_passes: 6, seed: 1, prev_batch_state: true}
