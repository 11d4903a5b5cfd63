# The tables that commands write.

write_tsv <- function(table, path, threads = getOption("cellverdict.threads", 2)) {
  connection <- file(path, "wb", raw = TRUE)
  on.exit(close(connection))
  write_rows <- function(columns) {
    writeBin(engine(rs_format_tsv, columns, threads = threads), connection)
  }
  write_rows(as.list(tsv_text(names(table))))
  rows <- seq_len(nrow(table))
  # A few million cells at a time, as their text takes more memory than they do.
  for (part in split(rows, rows %/% as.integer(ceiling(4e6 / ncol(table))))) {
    write_rows(lapply(table, function(x) (if (is.numeric(x)) as.double else tsv_text)(x[part])))
  }
}

tsv_text <- function(x) {
  x <- as.character(x)
  distinct <- unique(x)
  text <- enc2utf8(distinct)
  formula <- grepl("^\\s*[-=+@]", text, useBytes = TRUE) &
    !grepl("^-[0-9.]+$", text, useBytes = TRUE)
  text[formula] <- paste0("'", text[formula])
  quoted <- grepl("[\t\r\n\"]|^NA$", text, useBytes = TRUE)
  text[quoted] <- paste0("\"", gsub("\"", "\"\"", text[quoted], fixed = TRUE), "\"")
  replace(text, is.na(text), "NA")[match(x, distinct)]
}
