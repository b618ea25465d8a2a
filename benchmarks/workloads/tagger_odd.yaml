# tagger with odd sizes. Sentence lengths are spread evenly from 3 to 61.
model:
  layers:
    - {name: x, type: data, size: 7001, ids: true, sequence: true}
    - {name: words, type: embedding, size: 51}
    - {name: ahead, type: lstm, size: 101}
    - {name: behind, type: lstm, inputs: [words], size: 101, reversed: true}
    - {type: concat, inputs: [ahead, behind]}
    - {name: out, type: fc, size: 17, active_type: softmax}
    - {name: label, type: data, size: 17, ids: true, sequence: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: adam, learning_rate: 1e-4}
training: {batch_size: 25}
