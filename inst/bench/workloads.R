# The stopwatch and the inputs that the benchmarks share.

seconds <- function(expr) {
  start <- Sys.time()
  suppressMessages(expr)
  as.double(Sys.time() - start, units = "secs")
}

#' The best wall time of up to `runs` runs. A slow job is run only once.
time_of <- function(expr, runs = 5, budget = 2) {
  code <- substitute(expr)
  frame <- parent.frame()
  times <- double()
  while (length(times) < runs && sum(times) < budget) {
    invisible(gc())
    times <- c(times, seconds(eval(code, frame)))
  }
  min(times)
}

# Gives the memory that the process has freed back to the system, or its reuse would not show.
delayedAssign("malloc_trim", local({
  code <- tempfile(fileext = ".c")
  writeLines(c("#include <malloc.h>", "void trim(void) { malloc_trim(0); }"), code)
  system2(file.path(R.home("bin"), "R"), c("CMD SHLIB", code), stdout = FALSE)
  dyn.load(sub("c$", "so", code))$trim
}))

#' The megabytes by which `expr` raises the memory of this process, at its peak. It needs Linux.
peak_rise <- function(expr) {
  megabytes <- function(field) {
    as.double(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
  }
  invisible(gc())
  .C(malloc_trim)
  writeLines("5", "/proc/self/clear_refs")
  before <- megabytes("^VmRSS")
  suppressMessages(expr)
  megabytes("^VmHWM") - before
}

#' One row. `target` is the least ratio of the peer's time to ours that is wanted.
report <- function(workload, ours, peer, peer_time, target = NA) {
  ratio <- peer_time / ours
  verdict <- if (is.na(target)) {
    ""
  } else {
    paste0(signif(target, 3), "x ", if (ratio >= target) "met" else "MISSED")
  }
  cat(sprintf(
    "%-52s %9.4f  %-24s %9.3f %9.2fx  %s\n", workload, ours, peer, peer_time, ratio, verdict
  ))
}

has_peer <- function(name) {
  found <- suppressMessages(requireNamespace(name, quietly = TRUE))
  if (!found) cat("(", name, " is not installed)\n", sep = "")
  found
}

#' Groups of correlated columns, with signal in the first 20 columns of three stretches.
grouped_design <- function(n, p, size, n_classes = 2, correlation = 0.3, effect = 0.5) {
  classes <- factor(rep_len(seq_len(n_classes), n))
  stretch <- min(max(size, 100), ceiling(p / 3))
  block <- ceiling(seq_len(p) / stretch)
  factors <- matrix(rnorm(n * 5 * max(block)), n)
  x <- sqrt(1 - correlation) * matrix(rnorm(n * p), n) +
    sqrt(correlation) * factors[, (block - 1) * 5 + seq_len(p) %% 5 + 1]
  signal <- which(block <= 3 & (seq_len(p) - 1) %% stretch < 20)
  effects <- matrix(rnorm(n_classes * length(signal), 0, effect), n_classes)
  x[, signal] <- x[, signal] + effects[classes, ]
  list(x = x, classes = classes, groups = ceiling(seq_len(p) / size))
}

paper_design <- function(n_classes = 2) grouped_design(246, 33000, 3000, n_classes)

paper_lambda <- exp(seq(log(0.2), log(0.01), length.out = 20))

# The unit in which the classifier's targets are stated.
glmnet_path_time <- function(design = paper_design()) {
  family <- if (nlevels(design$classes) == 2) "binomial" else "multinomial"
  time_of(glmnet::glmnet(design$x, design$classes, family, lambda = paper_lambda))
}

paper_pseudobulk <- function(n_donors = 246, n_genes = 12000, ...) {
  cohort <- simulate_cohort(
    n_donors = n_donors, n_genes = n_genes, n_cell_types = 11, n_cells = 3500, n_signal_types = 3,
    effect = 0.35, depth = 3000, aggregate = TRUE, ...
  )
  pseudobulk(cohort, "sample", "cell_type", donor = "donor", n_cells = "n_cells")
}
