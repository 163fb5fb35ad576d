# The options of each corpus, at their defaults; docs/corpora.md has the layouts and protocols.
# To change one, name it alone in a --config file:  corpora: {dspspeech: {words: 6}}
# `url` and `commit` say what to download when there is no --corpus-dir.
corpora:
  demo:
    train_speakers: 16
    speakers: 12          # evaluated; there are 28 voices in all
    phrases: 3            # 1 to 3
    train_takes: 5        # of each phrase
    enroll_takes: 5
    test_calls: 10        # a speaker, each with one take of every phrase
    phones: &phones [bright, dull, nasal, hollow]

  # Your own recordings

  kaldi: &own_lists
    lexicon: null         # default: lexicon.txt in --corpus-dir, if it is there
    language: null        # such as de or cmn, or en: guess the words that the lexicon lacks from their spelling
    audio_channel: null   # the channel to take from stereo files, counted from 0
    allow_training_overlap: false   # let evaluated speakers into train or calibration
    prompted: null        # true: a test claims its own transcript; false: the model's; null: judge by the enrolments
    impostors: 2000       # the most impostor tests for a model, where trials are generated
  lhotse: *own_lists
  cnorm:
    table: null           # default: the one .csv or .tsv file in --corpus-dir
    protocol: cnorm       # or demo-rv1
    lexicon: null
    language: null
    audio_channel: null
    allow_training_overlap: false
  phrase:
    table: null           # with no table, speaker folders are read
    phrase: null          # default: the table's prompts, or phrase.txt in --corpus-dir
    train_speakers: 0     # the first so many train, and are not evaluated
    enroll_takes: 5
    impostors: 200        # the most impostor tests for a model
    lexicon: null
    language: null
    audio_channel: null
    allow_training_overlap: false

  # Public corpora

  wuw: &wuw
    url: https://github.com/wake-up-word/wuw-corpus-ii
    commit: "edd16fe0"
    sentences: false      # also train on the background calls' free sentences
    call2spk: null        # default: local/wuw_call2spk
    subset: dev           # the calls of that table to evaluate
  wuw-edits: *wuw
  wuw-unseen: *wuw
  cnorm-sim: &dspspeech
    url: https://github.com/zhongyuchen/DSPSpeech-20
    commit: "8165959c"
    train_speakers: 12
    phones: *phones
    margin_seconds: 0.08  # of the recording that is kept on each side of a word
    phone_scale: 1.0      # times the decibels of each phone's response
    snr_db: null          # of noise added to the tests, before the phone
    noises: [pink]        # white, pink, brown or recordings, used in turn
    line_snr_db: null     # of white noise added to every call, after the phone
    level_spread_db: 0.0  # the most that a call's level differs from the usual one
  cnorm-sim-noisy:
    <<: *dspspeech
    snr_db: 10
  cnorm-matched:
    <<: *dspspeech
    phone_scale: 0.5
  demo-rv1-matched:
    <<: *dspspeech
    phone_scale: 0.1
    snr_db: 15
  dspspeech: &li
    <<: *dspspeech
    words: 3              # in a phrase, 2 to 6
    test_phones: different   # from the first of `phones`, which enrols; or same; or none, for no simulator
  li-matched:
    <<: *li
    words: 4
    phone_scale: 0.4
  fsdd-matched:
    <<: *li
    url: &fsdd_url https://github.com/Jakobovski/free-spoken-digit-dataset
    commit: &fsdd_commit "26eb9aaf"
    train_speakers: 3
    phone_scale: 0.5
    protocol: cnorm       # or demo-rv1, or li
  fsdd:
    url: *fsdd_url
    commit: *fsdd_commit
    train_speakers: 3     # 0 evaluates all six with the bundled model
    takes: 20             # of each digit; the original has 50
  an4:
    url: https://github.com/cmusphinx/an4
    commit: "b567d132"
  english: {}             # the bundled model's data: wuw with sentences, an4 and dspspeech

  # Licensed corpora

  yoho:
    train_speakers: 50
  reddots:
    genders: [m, f]
    impostor_wrong_phrase: true    # keep the trials with both the speaker and the phrase wrong
    lexicon: null
  rsr2015:
    sentences: null       # lines of `001 its words`; default: sentences.txt in --corpus-dir
    subset: eval          # or dev
    genders: [m, f]
    impostor_wrong_phrase: false   # there are millions
    lexicon: null
