# Time job.R on the frame that harness.py left in the working directory.
arguments <- commandArgs(trailingOnly = TRUE)
budget <- as.numeric(arguments[1])
slow <- as.numeric(arguments[2])

for (package in arguments[-(1:2)]) {
  if (!nzchar(system.file(package = package))) {
    writeLines(package, "absent")
    quit()
  }
  suppressPackageStartupMessages(library(package, character.only = TRUE))
}
if (isNamespaceLoaded("fixest")) {
  fixest::setFixest_nthreads(as.integer(Sys.getenv("OMP_NUM_THREADS")))
  fixest::setFixest_notes(FALSE)
}

read_column <- function(position, kind) {
  file <- as.character(position)
  values <- readBin(file, "double", file.size(file) / 8)
  values[is.nan(values)] <- NA
  if (kind != "factor") return(as.vector(values, kind))
  levels <- readLines(paste0(file, ".levels"), encoding = "UTF-8")
  structure(as.integer(values), levels = levels, class = "factor")
}
columns <- read.csv("columns", colClasses = "character")
df <- list2DF(setNames(Map(read_column, seq_len(nrow(columns)), columns$kind), columns$name))

job <- parse("job.R")
times <- numeric()
while (sum(times) < if (length(times) == 1) slow else budget) {
  start <- Sys.time()
  result <- eval(job, new.env())
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), as.numeric(unlist(result, use.names = FALSE))), "result")
