# Sample sheets and cell annotations, from the files that people save.

#' A data frame, or the one in a file
#' @param labels Columns that hold ids, and so stay text. The header is the first row with one.
#' @noRd
as_table <- function(x, labels, arg, call) {
  if (is_string(x)) {
    return(read_sheet(x, labels, arg, call))
  }
  if (inherits(x, "DataFrame")) x <- as.data.frame(x, optional = TRUE)
  if (!is.data.frame(x)) abort_argument(x, "a data frame or the path of a sheet", arg, call)
  # A data.table indexes otherwise.
  if (inherits(x, "data.table")) as.data.frame(x) else x
}

read_sheet <- function(path, labels, arg, call) {
  check_files_exist(path, arg, call)
  refuse <- function(reason) {
    abort_input(c(
      "Cannot read {.arg {arg}} from {.file {path}}.",
      x = "{reason}",
      i = "It must be xlsx, or CSV or TSV in UTF-8, with a header and as many fields in every row."
    ), call = call)
  }
  excel <- grepl("\\.xls[xm]?$", path, ignore.case = TRUE)
  check_installed(if (excel) "readxl" else "data.table", "to read this sheet.", call = call)
  outcome <- catch_problems(if (excel) read_workbook(path) else read_delimited(path))
  if (length(outcome$problems) > 0) refuse(outcome$problems[1])
  columns <- under_header(lapply(outcome$value, trim_text), labels)
  if (length(columns) == 0) refuse("It has no rows of data.")
  repeated <- unique(names(columns)[duplicated(names(columns))])
  if (length(repeated) > 0) refuse(cli::format_inline("Its header repeats {.val {repeated}}."))
  is_key <- tolower(names(columns)) %in% tolower(labels)
  # In a list of samples, "NA" is one of them.
  if (arg == "sample_data") columns[is_key] <- lapply(columns[is_key], `%|%`, "NA")
  is_label <- is_key | names(columns) == "...1" | is_donor_like(names(columns))
  columns <- lapply(columns, function(x) replace(x, x %in% "", NA))
  columns[!is_label] <- Map(as_typed, columns[!is_label], names(columns)[!is_label], arg)
  tibble::new_tibble(columns)
}

is_sheet <- function(path) {
  grepl("\\.((csv|tsv|txt)(\\.gz)?|xls[xm]?)$", path, ignore.case = TRUE)
}

# A genes x samples matrix, from a sheet with the gene names first.
read_gene_table <- function(path, arg, call) {
  table <- read_sheet(path, character(), arg, call)
  gene_matrix(table[-1], as_labels(table[[1]]), cli::format_inline("{.file {path}}"), call)
}

gene_matrix <- function(table, genes, origin, call) {
  text <- names(table)[!vapply(table, function(x) is.numeric(x) || all(is.na(x)), TRUE)]
  if (length(text) > 0) {
    abort_input(
      "After the gene names, {origin} must hold numbers, unlike {.val {few(text)}}.",
      call = call
    )
  }
  # A spreadsheet's total, and the tallies that HTSeq and STAR list among the genes.
  tallies <- "^(total|__[a-z_]+|N_(unmapped|multimapping|noFeature|ambiguous))$"
  others <- grep(tallies, genes, ignore.case = TRUE, value = TRUE)
  if (length(others) > 0) {
    abort_input("Remove the rows of {origin} that are no genes: {.val {few(others)}}.", call = call)
  }
  `rownames<-`(as.matrix(table), genes)
}

# The gene names are in a first column of text, or else in the row names.
as_gene_matrix <- function(table, arg, call) {
  origin <- paste0("`", arg, "`")
  table <- as.data.frame(table)
  if (ncol(table) > 0 && !is.numeric(table[[1]])) {
    return(gene_matrix(table[-1], as_labels(table[[1]]), origin, call))
  }
  # A first column of numeric ids would otherwise pass for a sample.
  if (!tibble::has_rownames(table)) {
    abort_input(
      "A data frame of expression needs gene names, as its row names or a first column of text.",
      call = call
    )
  }
  gene_matrix(table, rownames(table), origin, call)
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

# Both readers give columns of text, with "" for an empty cell and NA for a bare NA.
read_delimited <- function(path) {
  lines <- readLines(path, warn = FALSE, encoding = "UTF-8", skipNul = TRUE)
  if (!all(validUTF8(lines))) stop("Line ", which.min(validUTF8(lines)), " is not UTF-8 text.")
  lines <- lines[grepl("[^ ]", lines)]
  table <- split_fields(lines)
  if (nrow(table) == length(lines) - 1) table <- rbind(short_header(lines, ncol(table)), table)
  # fread leaves the doubled quotes of a quoted field doubled.
  lapply(table, gsub, pattern = "\"\"", replacement = "\"", fixed = TRUE)
}

split_fields <- function(lines) {
  data.table::fread(
    text = paste0(paste(lines, collapse = "\n"), "\n"),
    header = FALSE, colClasses = "character", na.strings = "NA", encoding = "UTF-8",
    showProgress = FALSE, data.table = FALSE, nThread = 1
  )
}

# `write.table()` gives the row names no field in the header, which fread then skips as a title.
short_header <- function(lines, width) {
  for (separator in c("\t", ",", ";", " ")) {
    top <- catch_problems(split_fields(c(paste0("\"\"", separator, lines[1]), lines[2])))$value
    if (identical(dim(top), c(2L, width))) {
      return(top[1, ])
    }
  }
}

read_workbook <- function(path) {
  table <- readxl::read_excel(
    path,
    col_names = FALSE, col_types = "text", .name_repair = "minimal", progress = FALSE
  )
  lapply(table, function(x) replace(x %|% "", x %in% "NA", NA))
}

trim_text <- function(x) {
  values <- unique(x)
  trimws(values, whitespace = "[\\h\\v]")[match(x, values)]
}

# Drops whatever is above the header, and empty rows and columns.
under_header <- function(columns, labels) {
  filled <- which(Reduce(`|`, lapply(columns, nzchar), FALSE))
  top <- utils::head(filled, 50)
  hits <- Reduce(`+`, lapply(columns, function(x) tolower(x[top]) %in% tolower(labels)), 0)
  header <- top[which.max(hits)]
  rows <- filled[filled > header]
  if (length(rows) == 0) {
    return(list())
  }
  names <- vapply(columns, `[`, "", header, USE.NAMES = FALSE) %|% "NA"
  respelt <- setdiff(labels, names)[match(tolower(names), tolower(setdiff(labels, names)))]
  columns <- lapply(columns, `[`, rows)
  kept <- nzchar(names) | vapply(columns, function(x) any(nzchar(x)), TRUE)
  names <- ifelse(nzchar(names), respelt %|% names, paste0("...", seq_along(names)))
  set_names(columns, names)[kept]
}

#' Numbers and flags as such, and anything that a conversion would alter as text
#' @noRd
as_typed <- function(text, name, arg) {
  values <- unique(text)
  values <- values[!is.na(values)]
  if (all(values %in% c("TRUE", "FALSE", "True", "False"))) {
    return(as.logical(text))
  }
  # What spreadsheets and people put for a missing number.
  values <- values[!grepl("^(n/?a|nan|#[A-Z/0!?]+|[-.?])$", values, ignore.case = TRUE)]
  is_number <- grepl("^[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?$", values)
  if (length(values) == 0 || !all(is_number)) {
    if (sum(is_number) >= max(2, 0.6 * length(values))) {
      warn_user("Column {.val {name}} of {.arg {arg}} is read as text, not numbers, because of
                 {.val {few(values[!is_number], 5)}}.")
    }
    return(text)
  }
  numbers <- as.numeric(chartr(",", ".", values))
  if (are_codes(values, numbers) || has_unclear_commas(values, name, arg)) {
    return(text)
  }
  numbers[match(text, values)]
}

# Such as 007, an id too long for a double, or the clusters 1.1 and 1.10.
are_codes <- function(values, numbers) {
  distinct <- !duplicated(sub("[.,]0*$", "", values))
  any(grepl("^0[0-9]|^[0-9]{16,}$", values)) || anyDuplicated(numbers[distinct]) > 0
}

has_unclear_commas <- function(values, name, arg) {
  commas <- values[grepl(",", values, fixed = TRUE)]
  unclear <- length(commas) > 0 && all(grepl("^[-+]?[1-9][0-9]{0,2},[0-9]{3}$", commas))
  if (unclear) {
    warn_user(c(
      "Column {.val {name}} of {.arg {arg}} is read as text: the comma in {.val {commas[1]}} could
       mark decimals or thousands.",
      i = "Save it with a decimal point and no thousands separator."
    ))
  }
  unclear
}
