# Seeds, random draws and permutations that several analyses share.

# Sets the seed until the calling function returns.
local_seed <- function(seed, frame = caller_env()) {
  if (!exists(".Random.seed", globalenv())) stats::runif(1)
  restore <- call2("assign", ".Random.seed", get(".Random.seed", globalenv()), globalenv())
  do.call(on.exit, list(restore, add = TRUE), envir = frame)
  set.seed(seed)
}

shuffle <- function(x) x[sample.int(length(x))]

# Numbers the members of each group from 1, in the order in which they come.
turn_within <- function(group) {
  turn <- integer(length(group))
  turn[order(group)] <- sequence(tabulate(group))
  turn
}

# The cells in random order, with one of each group before a second of any.
take_turns <- function(cells, group) {
  cells <- shuffle(cells)
  cells[order(turn_within(as.integer(group[cells])))]
}

# At most `most` of the cells, at random. The largest samples give up cells first.
thin_cells <- function(cells, sample, most) {
  if (length(cells) <= most) cells else sort(take_turns(cells, sample)[seq_len(most)])
}

#' Outcomes shuffled with respect for donors and batches, as samples x permutations
#' @param model The samples' outcome `y`, `batch`, and `donor` as a code from 1.
#' @noRd
permute_outcome <- function(model, permutations) {
  of_donor <- function(values, f) vapply(split(values, model$donor), f, f(values[1]))
  varies <- of_donor(model$y, function(y) any(y != y[1]))[model$donor]
  batches <- of_donor(model$batch, function(batch) toString(sort(unique(batch))))[model$donor]
  # What moves is a sample within its donor and batch, or a donor among those of the same batches.
  unit <- ifelse(varies, seq_along(varies), match(model$donor, model$donor))
  block <- row_keys(list(varies * model$donor, ifelse(varies, model$batch, batches)))
  units <- unique(unit)
  block <- block[units]
  replicate(permutations, {
    drawn <- replace(units, order(block), units[order(block, stats::runif(length(units)))])
    model$y[drawn[match(unit, units)]]
  })
}
