# What sheets and tables of counts share: their files, and the failures of their readers.

table_extension <- "\\.((csv|tsv|txt|tab|sf|results|counts?|gct)(\\.(gz|bz2|xz))?|xls[xm]?)$"

is_sheet <- function(path) {
  grepl(table_extension, path, ignore.case = TRUE)
}

is_workbook <- function(path) {
  grepl("\\.xls[xm]?$", path, ignore.case = TRUE)
}

#' Read a table, and turn any error or warning of the reader into a refusal
#' @param read A function of the path of a workbook, or of text that is not compressed.
#' @noRd
read_table_file <- function(path, read, arg, call) {
  check_files_exist(path, arg, call)
  if (is_workbook(path)) check_installed("readxl", "to read workbooks.", call = call)
  scratch <- tempfile()
  on.exit(unlink(scratch))
  outcome <- catch_problems(read(decompressed(path, scratch)))
  if (length(outcome$problems) > 0) {
    abort_input(c(
      "Cannot read {.arg {arg}} from {.file {path}}.",
      x = "{outcome$problems[1]}",
      i = "It must be xlsx, or CSV or TSV in UTF-8, with a header and as many fields in every row."
    ), call = call)
  }
  outcome$value
}

# Warnings are gathered, not thrown, because fread must be left to clean up.
catch_problems <- function(code) {
  problems <- NULL
  note <- function(condition) {
    problems <<- c(problems, conditionMessage(condition))
    if (inherits(condition, "warning")) cnd_muffle(condition)
  }
  value <- tryCatch(withCallingHandlers(code, warning = note), error = note)
  list(value = value, problems = problems)
}

# R's connections end without a word where a compressed file is cut off. They also read streams
# that follow each other, so a stream that is appended to a copy comes out only if all is whole.
decompressed <- function(path, target) {
  format <- summary(withr::local_connection(file(path)))$class
  if (format == "file") {
    # Browsers unpack downloads and keep their names, by which fread would go.
    return(if (grepl("\\.(gz|bz2)$", path) && file.copy(path, target)) target else path)
  }
  connect <- match.fun(format)
  copy <- withr::local_tempfile()
  file.copy(path, copy, copy.mode = FALSE)
  end_mark <- charToRaw("the end of the table")
  appended <- connect(copy, "ab")
  tryCatch(writeBin(end_mark, appended), finally = close(appended))
  input <- withr::local_connection(connect(copy, "rb"))
  output <- withr::local_connection(file(target, "wb"))
  size <- 2^22
  read_chunk <- function() tryCatch(readBin(input, "raw", size), warning = function(cause) raw())
  held <- read_chunk()
  while (length(chunk <- read_chunk()) == size) {
    writeBin(held, output)
    held <- chunk
  }
  held <- c(held, chunk)
  if (!identical(utils::tail(held, length(end_mark)), end_mark)) {
    stop("It is truncated or damaged: copy or download it again.")
  }
  writeBin(utils::head(held, -length(end_mark)), output)
  target
}

read_text_lines <- function(path, n = -1) {
  lines <- readLines(path, n, warn = FALSE, encoding = "UTF-8", skipNul = TRUE)
  if (!all(validUTF8(lines))) stop("Line ", which.min(validUTF8(lines)), " is not UTF-8 text.")
  lines
}

read_fields <- function(...) {
  # With more threads, OpenMP would hang in a forked worker.
  table <- data.table::fread(
    ...,
    header = FALSE, na.strings = "NA", encoding = "UTF-8", integer64 = "double",
    showProgress = FALSE, data.table = FALSE, nThread = 1
  )
  # fread leaves the doubled quotes of a quoted field doubled.
  lapply(table, function(x) if (is.character(x)) gsub("\"\"", "\"", x, fixed = TRUE) else x)
}

# Columns of text, with "" for an empty cell and NA for a bare NA.
read_workbook <- function(path, dates = TRUE) {
  read <- function(type) {
    readxl::read_excel(
      path,
      col_names = FALSE, col_types = type, .name_repair = "minimal", progress = FALSE
    )
  }
  columns <- lapply(read("text"), function(x) replace(x %|% "", x %in% "NA", NA))
  if (dates) Map(spell_dates, columns, read("list")) else columns
}

# As text, a workbook's date is a count of days.
spell_dates <- function(text, cells) {
  is_date <- vapply(cells, is.object, TRUE)
  times <- format(.POSIXct(as.double(unlist(cells[is_date])), "UTC"), "%Y-%m-%d %H:%M:%S")
  replace(text, is_date, sub(" 00:00:00", "", times, fixed = TRUE))
}

trim_text <- function(x) {
  values <- unique(x)
  trimws(values, whitespace = "[\\h\\v]")[match(x, values)]
}
