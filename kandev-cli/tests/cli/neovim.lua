-- A person's session in Neovim. What they see goes to seen.json.
local function wait(what, condition)
  assert(vim.wait(60000, condition, 20), "waited in vain for " .. what)
end

local function diagnostic(code)
  return vim.iter(vim.diagnostic.get(0)):find(function(shown) return shown.code == code end)
end

local function ask(method, params)
  params.textDocument = { uri = vim.uri_from_bufnr(0) }
  return vim.lsp.get_clients()[1]:request_sync(method, params, 60000, 0).result
end

local function session()
  local seen = {}
  wait("the note", function() return diagnostic("carry-on-board") end)
  vim.fn.rename("later.toml", "kandev-workflow.toml")
  wait("the new policy", function() return diagnostic("unmet-requirement") end)

  local error = diagnostic("unmet-requirement")
  seen.message = error.message
  seen.marked = vim.api.nvim_buf_get_text(0, error.lnum, error.col, error.end_lnum, error.end_col, {})[1]
  seen.hover = ask("textDocument/hover", { position = { line = error.lnum, character = 12 } }).contents.value
  wait("the hints", function() return #vim.lsp.inlay_hint.get({ bufnr = 0 }) == 3 end)
  seen.hints = vim.tbl_map(function(shown) return shown.inlay_hint.label end, vim.lsp.inlay_hint.get({ bufnr = 0 }))

  local line = vim.fn.search("gpt-6-luna") - 1
  local items = ask("textDocument/completion", { position = { line = line, character = vim.fn.col(".") - 1 } })
  seen.models = vim.tbl_map(function(item) return item.label end, items)

  vim.api.nvim_win_set_cursor(0, { error.lnum + 1, error.col })
  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      return action.diagnostics[1].code == "unmet-requirement" and vim.startswith(action.title, "Set model=gpt-6.2-sol")
    end,
  })
  wait("the fix", function() return not diagnostic("unmet-requirement") end)
  vim.cmd.write()
  vim.fn.writefile({ vim.json.encode(seen) }, "seen.json")
end

vim.schedule(function()
  local is_done, why = pcall(session)
  io.stderr:write(tostring(why))
  vim.cmd(is_done and "qall!" or "cquit")
end)
