# Compares ways of keeping batches out of a signature, on simulations and, where
# CELLVERDICT_TEST_DATA is set, on real studies. Each is a lasso at a quarter of its largest lambda.
library(cellverdict)

indicators <- function(labels, levels = unique(labels)) outer(labels, levels, "==") + 0

class_weights <- function(class, batch) 1 / table(class)[class]

# Each batch weighs its classes equally, and counts for as much as its comparison is precise.
cell_weights <- function(class, batch) {
  sizes <- table(batch, class)
  (1 / rowSums(1 / sizes))[batch] / sizes[cbind(batch, class)]
}

offsets_of <- function(x, class, batch, adjusted_for_class) {
  design <- cbind(indicators(batch), if (adjusted_for_class) (class == class[1]) - 0.5)
  qr.coef(qr(design), x)[seq_along(unique(batch)), , drop = FALSE]
}

remedies <- list(
  none = list(),
  indicators = list(indicators = TRUE),
  weights = list(weights = cell_weights),
  center = list(offsets = FALSE),
  center_rescale = list(offsets = FALSE, rescale = TRUE),
  offsets = list(offsets = TRUE),
  offsets_penalty = list(offsets = TRUE, shifty = TRUE),
  offsets_rescale = list(offsets = TRUE, rescale = TRUE),
  offsets_rescale_weights = list(offsets = TRUE, rescale = TRUE, weights = cell_weights)
)

# Returns the coefficients, and a function from new samples and their batches to log odds.
fit_remedy <- function(remedy, x, class, batch) {
  offsets <- matrix(0, length(unique(batch)), ncol(x))
  if (!is.null(remedy$offsets)) offsets <- offsets_of(x, class, batch, remedy$offsets)
  prepare <- function(x, new_batch) {
    known <- indicators(new_batch, unique(batch))
    cbind(x - known %*% offsets, known * isTRUE(remedy$indicators))
  }
  design <- prepare(x, batch)
  penalty <- c(rep(1, ncol(x)), rep(0, nrow(offsets)))
  genes <- seq_len(ncol(x))
  if (isTRUE(remedy$rescale)) penalty[genes] <- pmax(apply(design[, genes], 2, sd), 1e-3)
  # Features that shift between the training batches will shift in the next one too.
  if (isTRUE(remedy$shifty)) penalty[genes] <- sqrt(1 + apply(offsets, 2, var))
  weights <- c((remedy$weights %||% class_weights)(class, batch))
  fit <- msgl_fit(
    design, class, weights / sum(weights),
    parameterWeights = rbind(penalty, penalty), alpha = 1, standardize = FALSE, lambda = 0.25, d = 4
  )
  beta <- fit$beta[[4]][2, ] - fit$beta[[4]][1, ]
  list(beta = beta[1 + genes], link = function(x, batch) drop(cbind(1, prepare(x, batch)) %*% beta))
}
`%||%` <- function(x, y) if (is.null(x)) y else x

balanced_accuracy <- function(link, class) {
  mean(tapply((link > 0) == (class == max(class)), class, mean))
}

# The accuracy on a new batch, as it is and after five of its controls recalibrate it.
new_batch_scores <- function(model, train, test) {
  link <- model$link(test$x, test$batch)
  trained <- mean(model$link(train$x, train$batch)[train$class == min(train$class)])
  recalibrated <- replicate(20, {
    known <- sample(
      which(test$class == min(test$class)),
      min(5, sum(test$class == min(test$class)) - 1)
    )
    balanced_accuracy((link - mean(link[known]) + trained)[-known], test$class[-known])
  })
  c(new_batch = balanced_accuracy(link, test$class), with_controls = mean(recalibrated))
}

split_features <- function(pb, class, batch, sets) {
  is_training <- sets$train
  learned <- suppressMessages(learn_features(subset(pb, !!is_training), feature_spec("mr")))
  x <- predict(learned, pb)
  parts <- lapply(sets, function(rows) {
    list(x = x[rows, ], class = class[rows], batch = batch[rows])
  })
  c(parts, list(features = learned$features))
}

simulated <- function(seed, batch_sd, imbalance, n_batches) {
  cohort <- simulate_cohort(
    n_donors = 120 * (n_batches + 1), n_genes = 500, n_cell_types = 3, effect = 0.45,
    n_batches = n_batches + 1, batch_sd = batch_sd, aggregate = TRUE, seed = seed
  )
  pb <- pseudobulk(cohort, "sample", "cell_type", n_cells = "n_cells")
  class <- as.character(pb$samples$condition)
  batch <- pb$samples$batch
  number <- match(batch, unique(batch))
  share <- ifelse((number %% 2 == 1) == (class == "control"), imbalance, 1 - imbalance)
  train <- number <= n_batches &
    ave(number, batch, class, FUN = seq_along) <= 90 / n_batches * share
  data <- split_features(pb, class, batch, list(
    train = train, known = !train & number <= n_batches, new = number > n_batches
  ))
  planted <- do.call(paste, data$features[1:2]) %in% do.call(paste, cohort$truth$genes[2:3])
  vapply(remedies, function(remedy) {
    model <- do.call(fit_remedy, c(list(remedy), data$train))
    c(
      weight_on_truth = sum(abs(model$beta[planted])) / sum(abs(model$beta)),
      known_batch = balanced_accuracy(model$link(data$known$x, data$known$batch), data$known$class),
      new_batch_scores(model, data$train, data$new)
    )
  }, double(4))
}

designs <- expand.grid(batch_sd = c(0.3, 0.8), imbalance = c(0.5, 0.85), n_batches = c(2, 4))
for (i in seq_len(nrow(designs))) {
  print(designs[i, ], row.names = FALSE)
  runs <- lapply(1:6, function(seed) do.call(simulated, c(seed, designs[i, ])))
  print(round(Reduce(`+`, runs) / length(runs), 2))
}

tumours <- file.path(Sys.getenv("CELLVERDICT_TEST_DATA"), "studies", "tumour.rds")
if (file.exists(tumours)) {
  data <- readRDS(tumours)
  pb <- pseudobulk(data$counts, "sample", cell_data = data$meta)
  study <- as.character(pb$samples$study)
  runs <- lapply(unique(study), function(left_out) {
    sets <- list(train = study != left_out, new = study == left_out)
    data <- split_features(pb, as.character(pb$samples$phenotype), study, sets)
    vapply(remedies, function(remedy) {
      new_batch_scores(do.call(fit_remedy, c(list(remedy), data$train)), data$train, data$new)
    }, double(2))
  })
  cat("Tumour studies, each left out in turn\n")
  print(round(Reduce(`+`, runs) / length(runs), 2))
}
