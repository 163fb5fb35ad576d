# Speaker-independent phone HMMs (stage 2).
#   schedule       gaussians: the most a state; frames_per_gaussian: fewer where data is short;
#                  first_passes and passes_per_size: passes before the first split and after each
#   states_per_phone  default 3; a claim needs one frame for each
#   realign_every  passes between alignments once splitting has begun (default 4)
#   simulated_copies  also train on so many simulated copies of each utterance
#   search         find the phrase inside each recording, and keep only that; otherwise all of it is aligned
#   few_speakers   with fewer training speakers, adapt the bundled model's phones, if they fit; 0 for a flat start
#   model          instead of training, take exp/OTHER/si/NAME/final.tdsv from another experiment
si_models:
  lpcc:
    front_end: lpcc
    schedule: {gaussians: 32}
  olano:
    front_end: powers
    schedule: {gaussians: 8, shared_variance: true}
  robust:
    front_end: mfcc
    simulated_copies: 2
    search: true
    few_speakers: 30
    schedule: {gaussians: 8}

training:
  data: null          # another data/NAME whose train set to use instead
  other_texts: false  # leave out training utterances that contain a claimed phrase, as Li does
  # Simulated copies (stage 1): each of at most `recordings` utterances goes through `copies` random phones,
  # at these speeds in turn. A copy at another speed counts as another speaker.
  recordings: 1000
  copies: 6
  speeds: [1.0, 0.9, 1.1]
