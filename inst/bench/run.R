# Prints our time beside each installed peer's, both taken in this run on two threads.
# Usage: Rscript run.R [topic ...], where a topic starts the * of a bench-*.R in this folder.
library(cellverdict)
options(cellverdict.threads = 2, cli.progress_show_after = Inf)

bench_folder <- dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
topics <- gsub("^bench-|\\.R$", "", list.files(bench_folder, "^bench-.*\\.R$"))
named <- lapply(commandArgs(TRUE), function(start) topics[startsWith(topics, start)])
if (any(lengths(named) == 0)) stop("The topics are: ", toString(topics))
if (length(named) > 0) topics <- unique(unlist(named))
source(file.path(bench_folder, "workloads.R"))
cat(sprintf(
  "%-52s %9s  %-24s %9s %10s  %s\n", "workload", "ours (s)", "peer", "peer (s)", "ratio", "target"
))
for (topic in topics) {
  set.seed(1)
  source(file.path(bench_folder, paste0("bench-", topic, ".R")), local = new.env())
}
