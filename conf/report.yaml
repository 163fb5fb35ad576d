# Stage 7; see docs/report.md. Changing these remakes the report alone.
report:
  title: null   # the experiment's name
  credit: null  # the corpus's own
  names: {}     # display names, as in {hmm-cms: "HMM with CMS"}
  plot: []      # the systems to draw; all if empty

  # The report opens with the systems in `lead` against the best of each group. Those that were not run are left out.
  lead: [default, neural]
  against:
    the baseline: [hmm-none]
    Li's best: [hmm-cms, hmm-rst, hmm-rst-static]
    Huang and Rao's best: [
      nn-blind, nn-bussgang, nn-ml-channel, nn-ml-noise, nn-ml-both, nn-ml-offset,
      nn-blind-loose, nn-bussgang-loose, nn-ml-channel-loose, nn-ml-noise-loose, nn-ml-both-loose, nn-ml-offset-loose,
    ]

  # Operating points of the detection cost. This one is NIST SRE 2008's.
  dcf:
    - {target_prior: 0.01, miss: 10, false_accept: 1}

  label_prefix: "tab:"  # tables/results.tex is \ref{tab:results}
  captions: {}          # by table, as in {results: "Error rates on our calls"}
