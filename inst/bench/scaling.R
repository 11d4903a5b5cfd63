# Times jobs on a small input, a usual one, and ten times that, which may cost fifteen times the
# time and the memory. It needs Linux. CELLVERDICT_BENCH_JOBS, a pattern, times only some jobs.

size_of <- function(x) {
  files <- if (is.character(x)) c(x, list.files(x, full.names = TRUE))
  sum(utils::object.size(x), if (!is.null(files)) file.size(files), na.rm = TRUE) / 2^20
}

is_assignment <- function(job) identical(job[[1]], quote(`<-`))

# Seconds, and the megabytes of the input plus the rise of the process to its peak. R's garbage
# makes a small rise erratic, so it counts as at least 10 MB.
cost_of <- function(job, input) {
  run <- function() utils::capture.output(input$result <- eval(job, input))
  # Before the clock starts, as some inputs are made when they are first used.
  used <- intersect(all.vars(if (is_assignment(job)) job[[3]] else job), names(input))
  given <- sum(vapply(mget(used, input), size_of, 0))
  rise <- peak_rise(times <- seconds(run()))
  # Memory that a virtual machine touches for the first time is far dearer than reused memory, so
  # a long job needs a second run just as a short one does.
  while (length(times) < 2 + (sum(times) < 1)) {
    input$result <- NULL
    times <- c(times, time_of(run(), runs = 1))
  }
  c(time = min(times), memory = given + max(rise, 10))
}

# `inputs` are made from `n` in order, and each of the `jobs` is timed on them.
scale_up <- function(axis, sizes, inputs, jobs) {
  wanted <- grepl(Sys.getenv("CELLVERDICT_BENCH_JOBS"), names(jobs))
  if (!any(wanted)) {
    return(invisible())
  }
  costs <- lapply(sizes, function(n) {
    set.seed(2)
    input <- list2env(list(n = n), parent = environment(scale_up))
    suppressMessages(eval(inputs, input))
    # A job that is not timed still makes its result, if another one needs it.
    for (job in Filter(is_assignment, jobs[!wanted])) {
      quietly <- call("suppressMessages", job[[3]])
      do.call(delayedAssign, list(deparse(job[[2]]), quietly, input, input))
    }
    vapply(jobs[wanted], cost_of, c(time = 0, memory = 0), input)
  })
  ratio <- costs[[3]] / costs[[2]]
  cat(sprintf(
    "\n%-40s %8s %8s %8s %7s %8s %7s\n", paste("Seconds at so many", axis),
    format(sizes[1]), format(sizes[2]), format(sizes[3], scientific = FALSE), "ratio", "peak MB",
    "ratio"
  ))
  cat(sep = "", sprintf(
    "%-40s %8.3f %8.3f %8.3f %6.1fx %8.0f %6.1fx  %s\n", names(jobs)[wanted], costs[[1]]["time", ],
    costs[[2]]["time", ], costs[[3]]["time", ], ratio["time", ], costs[[3]]["memory", ],
    ratio["memory", ], ifelse(colSums(ratio > 15) > 0, "MISSED", "")
  ))
}

draw <- function(...) {
  grDevices::png(tempfile())
  on.exit(grDevices::dev.off())
  for (plot in list(...)) print(plot)
}

saved <- function(write, ..., name = "") {
  path <- tempfile(fileext = name)
  write(..., path)
  path
}

as_rds <- function(x) saved(function(x, path) saveRDS(x, path, compress = FALSE), x, name = ".rds")

# In this process, so without R's start. Flags are named as the arguments are.
command <- function(name, ...) {
  flags <- list(..., out = tempfile())
  on.exit(unlink(flags$out, recursive = TRUE))
  args <- c(name, unlist(Map(c, paste0("--", names(flags)), flags), use.names = FALSE))
  log <- utils::capture.output(status <- main(args, exit = FALSE), type = "message")
  if (status != 0) stop(paste(log, collapse = "\n"))
}
