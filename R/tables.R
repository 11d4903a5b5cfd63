# Stacks tables. A column that one of them lacks is filled with NA.
bind_tables <- function(tables) {
  tables <- unname(Filter(Negate(is.null), tables))
  columns <- lapply(set_names(unique(unlist(lapply(tables, names)))), function(name) {
    pieces <- lapply(tables, `[[`, name)
    present <- Filter(Negate(is.null), pieces)
    if (length(unique(lapply(present, class))) > 1 && !all(vapply(present, is.numeric, TRUE))) {
      present <- lapply(present, as_labels)
    }
    pieces[!vapply(pieces, is.null, TRUE)] <- present
    do.call(c, Map(pieces, tables, f = function(piece, table) {
      piece %||% present[[1]][rep(NA_integer_, nrow(table))]
    }))
  })
  tibble::new_tibble(columns, nrow = sum(vapply(tables, nrow, 0L)))
}

big_number <- function(x) {
  format(x, big.mark = ",", scientific = FALSE, trim = TRUE)
}

# Printed to standard output, unlike cli's own text, so that `capture.output()` and knitr get it.
print_lines <- function(..., .envir = parent.frame()) {
  lines <- vapply(c(...), cli::format_inline, "", .envir = .envir)
  cat(cli::ansi_strwrap(lines, cli::console_width(), exdent = 2), sep = "\n")
}
