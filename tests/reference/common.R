# Returns the frame as read back, so that R and the tests start from the same digits.
save_data <- function(frame, name) {
  path <- paste0(name, ".csv")
  write.csv(frame, path, row.names = FALSE, quote = FALSE, na = "")
  read.csv(path, na.strings = "")
}

save_reference <- function(values, area, packages) {
  versions <- sapply(c("base", packages), \(p) format(packageVersion(p)), simplify = FALSE)
  jsonlite::write_json(
    c(list(versions = versions), values), paste0(area, ".json"),
    digits = I(17), auto_unbox = TRUE, pretty = TRUE, na = "null"
  )
}
