/* The symbol version under which the official library exports its functions. */
VERS_1.0 {
  global: TF_*; TFE_*;
  local: *;
};
