// Starts loom-lsp once a Loom or an MLIR file is open.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const settings = vscode.workspace.getConfiguration("loom");
  const command = settings.get("server");
  const documentSelector = settings.get("mlir") ? ["loom", "mlir"] : ["loom"];
  client = new LanguageClient("loom", "Loom", { command }, { documentSelector });
  return client.start().catch(() => {
    const advice = "Set loom.server to the path of loom-lsp, and reload the window.";
    vscode.window.showErrorMessage(`Cannot start ${command}. ${advice}`);
  });
};

exports.deactivate = () => (client?.isRunning() ? client.stop() : undefined);
