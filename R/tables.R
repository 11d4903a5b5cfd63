# Stacks tables. A column that one of them lacks is filled with NA.
bind_tables <- function(tables) {
  tables <- unname(Filter(Negate(is.null), tables))
  sizes <- vapply(tables, nrow, 0L)
  columns <- lapply(set_names(as.character(unique(unlist(lapply(tables, names))))), function(name) {
    bind_columns(lapply(tables, `[[`, name), sizes)
  })
  tibble::new_tibble(columns, nrow = sum(sizes))
}

# Joins vectors, as labels if their types differ. `NULL` stands for as many NA as its size.
bind_columns <- function(pieces, sizes) {
  held <- !vapply(pieces, is.null, TRUE)
  if (!any(held)) {
    return(NULL)
  }
  # NA alone has no type of its own.
  typed <- held & !vapply(pieces, function(x) is.logical(x) && all(is.na(x)), TRUE)
  if (any(typed)) held <- typed
  mixed <- length(unique(lapply(pieces[held], class))) > 1
  if (mixed && !all(vapply(pieces[held], is.numeric, TRUE))) {
    pieces[held] <- lapply(pieces[held], as_labels)
  }
  pieces[!held] <- lapply(sizes[!held], function(n) pieces[held][[1]][rep(NA_integer_, n)])
  do.call(c, unname(pieces))
}

big_number <- function(x) {
  format(x, big.mark = ",", scientific = FALSE, trim = TRUE)
}

# Printed to standard output, unlike cli's own text, so that `capture.output()` and knitr get it.
print_lines <- function(..., .envir = parent.frame()) {
  lines <- vapply(c(...), cli::format_inline, "", .envir = .envir)
  cat(cli::ansi_strwrap(lines, cli::console_width(), exdent = 2), sep = "\n")
}

# Text for `print_lines()` or a message, filled in now and not interpolated again.
sentence <- function(..., .envir = parent.frame()) {
  escape_cli(gsub("\\s*\n\\s*", " ", cli::format_inline(..., .envir = .envir)))
}

# Stacks named tables, with their names as a factor in `column`.
stack_named <- function(tables, column) {
  table <- bind_tables(tables)
  table[[column]] <- factor(rep(names(tables), vapply(tables, nrow, 0L)), names(tables))
  table
}

# For each row, the first row that equals it. Labels are compared, never pasted.
row_keys <- function(table) {
  Reduce(x = table, init = 1L, function(keys, column) {
    pairs <- keys + length(column) * (match(column, column) - 1)
    match(pairs, pairs)
  })
}

# The distinct rows, with the number `n` of each.
count_rows <- function(table) {
  n <- tabulate(row_keys(table), nrow(table))
  tibble::new_tibble(lapply(c(as.list(table), list(n = n)), `[`, n > 0))
}
