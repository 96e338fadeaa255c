// Starts loom-lsp once a Loom file is open.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = vscode.workspace.getConfiguration("loom").get("server");
  client = new LanguageClient("loom", "Loom", { command }, { documentSelector: ["loom"] });
  return client.start().catch(() => {
    const advice = "Set loom.server to the path of loom-lsp, and reload the window.";
    vscode.window.showErrorMessage(`Cannot start ${command}. ${advice}`);
  });
};

exports.deactivate = () => (client?.isRunning() ? client.stop() : undefined);
