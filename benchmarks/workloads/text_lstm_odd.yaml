# text_lstm with odd sizes. Sentences of 77 words.
model:
  layers:
    - {name: x, type: data, size: 20011, ids: true, sequence: true}
    - {type: embedding, size: 99}
    - {type: lstm, size: 201}
    - {type: lstm, size: 201}
    - {type: seqlastins}
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: label, type: data, size: 3, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: adam, learning_rate: 1e-4}
training: {batch_size: 45}
