# Prints our time beside each installed peer's, both taken in this run on two threads.
# Usage: Rscript run.R [topic ...], where a topic is the * of a bench-*.R in this folder.
library(cellverdict)
options(cellverdict.threads = 2, cli.progress_show_after = Inf)

bench_folder <- dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
topics <- gsub("^bench-|\\.R$", "", list.files(bench_folder, "^bench-.*\\.R$"))
if (length(commandArgs(TRUE)) > 0) topics <- match.arg(commandArgs(TRUE), topics, several.ok = TRUE)
source(file.path(bench_folder, "workloads.R"))
cat(sprintf(
  "%-52s %9s  %-24s %9s %10s  %s\n", "workload", "ours (s)", "peer", "peer (s)", "ratio", "target"
))
for (topic in topics) {
  set.seed(1)
  source(file.path(bench_folder, paste0("bench-", topic, ".R")), local = new.env())
}
