-- An editing session in Neovim, on a copy of axpy.loom, through Neovim's own client and commands.

local api = vim.api

local function same(actual, expected)
  local message = ("expected %s, got %s"):format(vim.inspect(expected), vim.inspect(actual))
  assert(vim.deep_equal(actual, expected), message)
end

-- The session is a coroutine, so that Neovim's main loop reads keys and messages meanwhile.
local function await(what, condition)
  local session, deadline = coroutine.running(), os.time() + 60
  while not condition() do
    assert(os.time() < deadline, "timed out waiting for " .. what)
    vim.defer_fn(function()
      coroutine.resume(session)
    end, 10)
    coroutine.yield()
  end
end

local function text()
  return table.concat(api.nvim_buf_get_lines(0, 0, -1, true), "\n")
end

local function go(pattern)
  api.nvim_win_set_cursor(0, { 1, 0 })
  assert(vim.fn.search([[\V]] .. pattern) > 0, "no " .. pattern)
end

local function type_keys(keys)
  api.nvim_feedkeys(api.nvim_replace_termcodes(keys, true, false, true), "nx", false)
end

local function await_errors(count)
  await(count .. " errors", function()
    return #vim.diagnostic.get(0) == count
  end)
  return vim.diagnostic.get(0)
end

local function hover(pattern)
  go(pattern)
  vim.lsp.buf.hover()
  local window
  await("a hover", function()
    window = vim.tbl_filter(function(it)
      return api.nvim_win_get_config(it).relative ~= ""
    end, api.nvim_list_wins())[1]
    return window ~= nil
  end)
  local lines = api.nvim_buf_get_lines(api.nvim_win_get_buf(window), 0, -1, true)
  api.nvim_win_close(window, true)
  return table.concat(lines, "\n")
end

local function contains(whole, part)
  assert(whole:find(part, 1, true), ("no %q in %q"):format(part, whole))
end

local function highlighting()
  same(vim.bo.filetype, "loom")
  local groups = {
    ["scalar.fmaf"] = "loomOp",
    ["%sum"] = "loomValue",
    ["@axpy"] = "loomSymbol",
    ["]x\\zsf32"] = "loomType",
    ["256"] = "loomNumber",
    ["// This"] = "loomComment",
  }
  for pattern, group in pairs(groups) do
    go(pattern)
    same(vim.fn.synIDattr(vim.fn.synID(vim.fn.line("."), vim.fn.col("."), 1), "name"), group)
  end
end

local function diagnostics_while_typing()
  go("kernel.return")
  type_keys('Oglobal.load "é😀" <Esc>')
  await_errors(1)
  type_keys('cc%p = func.location [#func.location.file<"é😀">] : bufer<Esc>')
  await("the new error", function()
    local first = vim.diagnostic.get(0)[1]
    return first and first.message == "unknown type `bufer`; did you mean `buffer`?"
  end)
  local error = vim.diagnostic.get(0)[1]
  same(api.nvim_get_current_line():sub(error.col + 1, error.end_col), "bufer")
end

local function hovers()
  contains(hover("scalar.fmaf"), "effects: pure")
  local shown = hover("%xs[\\zs%i")
  contains(shown, "%i: index")
  contains(shown, "here: 0 to 16777215")
end

local function definition()
  go("%ys[%i] : f32, view<[\\zs%count")
  vim.lsp.buf.definition()
  await("the jump", function()
    return api.nvim_get_current_line():find("^} launch")
  end)
  same(api.nvim_win_get_cursor(0)[2], #"} launch(")
end

local function rename()
  local before = text()
  go("%live")
  vim.lsp.buf.rename("inside")
  await("the rename", function()
    return text() ~= before
  end)
  same(text(), (before:gsub("%%live", "%%inside")))
  vim.lsp.buf.rename("%live")
  await("the rename back", function()
    return text() == before
  end)
end

local function completion()
  go("kernel.return")
  api.nvim_input("O%t = scalar.fptr<C-X><C-O>")
  await("the completion", function()
    return api.nvim_get_current_line() == "  %t = scalar.fptrunc"
  end)
  api.nvim_input("<Esc>dd")
  await("the line to go", function()
    return not text():find("%t =", 1, true)
  end)
end

local function formatting(original)
  go("bufer")
  type_keys("dd")
  await_errors(0)
  vim.cmd([[silent %s/^ \+// | silent %s/ = index/=   index/]])
  local format = vim.lsp.buf.format or vim.lsp.buf.formatting_sync
  format({ timeout_ms = 60000 }, 60000)
  same(text(), original)
end

local function mlir()
  vim.cmd("edit! sum.mlir")
  same(await_errors(1)[1].lnum, 1)
  vim.cmd("silent %s/%b/%a/")
  await_errors(0)
end

-- program.loom declares a kernel that kernel.loom defines, which is not open.
local function across_files()
  vim.cmd("edit! program.loom")
  go("@double_all")
  local program = api.nvim_get_current_buf()
  vim.lsp.buf.definition()
  await("the other file", function()
    return api.nvim_buf_get_name(0):find("kernel.loom$")
  end)
  contains(api.nvim_get_current_line(), "kernel.def @double_all")
  vim.lsp.buf.rename("each")
  await("the rename", function()
    return text():find("@each", 1, true)
  end)
  contains(table.concat(api.nvim_buf_get_lines(program, 0, -1, true)), "kernel.launch @each")
end

local function session()
  local original = text()
  await("the server", function()
    local clients = (vim.lsp.get_clients or vim.lsp.buf_get_clients)()
    return vim.tbl_values(clients)[1] and vim.tbl_values(clients)[1].initialized
  end)
  highlighting()
  diagnostics_while_typing()
  -- The kernel has an error in it from here on.
  hovers()
  definition()
  rename()
  completion()
  formatting(original)
  mlir()
  across_files()
end

coroutine.wrap(function()
  local is_well, problem = xpcall(session, debug.traceback)
  io.stdout:write(is_well and "all is well\n" or problem .. "\n")
  vim.cmd("qall!")
end)()
