# Runs a command line here, and returns its `status`, `output` and `log`.
run_main <- function(...) {
  log <- utils::capture.output(
    output <- utils::capture.output(status <- main(as.character(c(...)), exit = FALSE)),
    type = "message"
  )
  list(status = status, output = paste(output, collapse = "\n"), log = paste(log, collapse = "\n"))
}

read_output <- function(out, name) {
  utils::read.delim(file.path(out, name), check.names = FALSE, encoding = "UTF-8")
}
