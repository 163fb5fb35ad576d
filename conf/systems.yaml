# Python files that define further methods; see docs/extending.md.
plugins: []

# Methods, by the names that systems use. docs/methods.md lists every type's settings.
compensations:
  none: {type: none}
  cms: {type: cms}
  rst-static: {type: rst-static}
  band-contrast: {type: band-contrast}
  blind: {type: blind}
  bussgang: {type: bussgang}
  ml-channel: {type: ml, channel: true, noise: false}
  ml-noise: {type: ml, channel: false, noise: true}
  ml-both: {type: ml, channel: true, noise: true}
  ml-offset: {type: ml-offset}

verifiers:
  phrase-hmm: {type: phrase-hmm}
  phrase-hmm-rst: {type: phrase-hmm, rst: true}  # RST depends on the claimed model, so the verifier applies it
  nearest-neighbour: {type: nearest-neighbour}
  gmm-ubm: {type: gmm-ubm}
  supervector: {type: supervector}
  template: {type: template, novel_offset: 0.3, known_offset: 0.11}
  template-mel: {type: template, context: 7, trajectories: 5}
  template-whisper:
    {type: template, stride: 1, context: 0, trajectories: 1, content_dimensions: 64, codewords: 1024, eigenvoices: 24,
     copies_weight: 0.05, ridge: 0.02, novel_offset: 0.38, known_offset: 0.14, spread: 0.12}
  supervector-whisper: {type: supervector, context: 0, trajectories: 1, gaussians: 1, dimensions: 96}
  onnx: {type: onnx-embedding}  # set `weights` and `file` for another model

# Checks judge everything but the voice. A calibrated system has `default_checks`, unless it lists its own `checks`.
checks:
  audio: {type: audio}
  words: {type: template-check}
  word-voices: {type: word-voices}
default_checks: [audio, words, word-voices]

# Finds the phrase inside a recording, for calibrated systems and for SI models with `search: true`.
phrase_search: {type: phrase-search}

calibration: {type: shared-conditions}

# A system is an SI model and one or more parts, whose scores are fused.
#   like        start from another system; a part set to null is left out
#   norm, top   z, t or s normalisation of a part against training speakers; against the `top` nearest if given
#   relevance   the cohort's deviations are drawn towards their usual value, as if by so many more speakers
#   simulated   the part's verifier also learns from the simulated copies
#   weights     the part's share of the score in known words, then in novel ones; learnt unless every part has them
#   model       instead of training, take exp/OTHER/systems/NAME/model.tdsv from another experiment
# Any name takes these suffixes, in this order:
#   -loose       decode with a loose grammar over the enrolled words
#   -calibrated  search for the phrase, run the checks and give log-likelihood ratios; `tdsv --model` needs this
#   -adapt       Li's supervised adaptation, which reads the trial labels
systems:
  hmm-none:
    si_model: lpcc
    parts:
      main: {front_end: lpcc, compensation: none, verifier: phrase-hmm}
  hmm-cms: {like: hmm-none, parts: {main: {compensation: cms}}}
  hmm-rst: {like: hmm-none, parts: {main: {verifier: phrase-hmm-rst}}}
  hmm-rst-static: {like: hmm-none, parts: {main: {compensation: rst-static}}}

  nn-none:
    si_model: olano
    parts:
      main: {front_end: powers, compensation: none, verifier: nearest-neighbour, norm: s, relevance: 30}
  nn-blind: {like: nn-none, parts: {main: {compensation: blind}}}
  nn-bussgang: {like: nn-none, parts: {main: {compensation: bussgang}}}
  nn-ml-channel: {like: nn-none, parts: {main: {compensation: ml-channel}}}
  nn-ml-noise: {like: nn-none, parts: {main: {compensation: ml-noise}}}
  nn-ml-both: {like: nn-none, parts: {main: {compensation: ml-both}}}
  nn-ml-offset: {like: nn-none, parts: {main: {compensation: ml-offset}}}

  gmm-ubm:
    si_model: robust
    parts:
      main: {front_end: mfcc20, compensation: cms, verifier: gmm-ubm, norm: s, simulated: true}

  onnx:  # needs the onnx extra, and downloads its model
    si_model: robust
    parts:
      main: {front_end: fbank, verifier: onnx, norm: s}

  default:
    si_model: robust
    calibrated: true
    parts:
      main: {front_end: lfcc, compensation: band-contrast, verifier: supervector, simulated: true, weights: [2, 0.001]}
      linear: {front_end: lfcc, compensation: band-contrast, verifier: template, simulated: true, weights: [1, 0.9]}
      mel: {front_end: mfcc28, compensation: cms, verifier: template-mel, simulated: true, weights: [0.7, 1.1]}

  neural:  # downloads Whisper
    like: default
    parts:
      whisper: {front_end: whisper, compensation: cms, verifier: supervector-whisper, simulated: true, weights: [2, 0.001]}
      whisper-template: {front_end: whisper, compensation: cms, verifier: template-whisper, simulated: true, weights: [0.7, 0.6]}

default_systems: [
  hmm-none, hmm-cms, hmm-rst, hmm-rst-static,
  hmm-none-adapt, hmm-cms-adapt, hmm-rst-adapt, hmm-rst-static-adapt,
  nn-none, nn-blind, nn-bussgang, nn-ml-channel, nn-ml-noise, nn-ml-both,
  nn-none-loose, nn-blind-loose, nn-bussgang-loose, nn-ml-channel-loose, nn-ml-noise-loose, nn-ml-both-loose,
  gmm-ubm, default,
]
