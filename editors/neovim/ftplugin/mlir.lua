-- The language server also reads MLIR, in Loom's dialects and in MLIR's own.

if vim.g.loom_lsp_mlir ~= false then
  require("loom").attach()
end
