# Prints our time beside each installed peer's, both taken in this run on two threads.
# Usage: Rscript run.R [topic ...], where a topic is the * of a bench-*.R in this folder.
library(cellverdict)
options(cellverdict.threads = 2, cli.progress_show_after = Inf)

#' The best wall time of up to `runs` runs. A slow job is run only once.
time_of <- function(expr, runs = 5, budget = 2) {
  code <- substitute(expr)
  frame <- parent.frame()
  times <- double()
  while (length(times) < runs && sum(times) < budget) {
    invisible(gc())
    start <- Sys.time()
    suppressMessages(eval(code, frame))
    times <- c(times, as.double(Sys.time() - start, units = "secs"))
  }
  min(times)
}

#' One row. `target` is the least ratio of the peer's time to ours that is wanted.
report <- function(workload, ours, peer, peer_time, target = NA) {
  ratio <- peer_time / ours
  verdict <- if (is.na(target)) "" else paste0(signif(target, 3), "x ", if (ratio >= target) "met" else "MISSED")
  cat(sprintf(
    "%-52s %9.4f  %-24s %9.3f %9.2fx  %s\n", workload, ours, peer, peer_time, ratio, verdict
  ))
}

has_peer <- function(name) {
  found <- suppressMessages(requireNamespace(name, quietly = TRUE))
  if (!found) cat("(", name, " is not installed)\n", sep = "")
  found
}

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
