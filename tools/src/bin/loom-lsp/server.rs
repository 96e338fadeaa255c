//! The conversation with the editor: its life cycle, the open documents and who answers what.

use super::{
    completion, diagnostics,
    document::Document,
    formatting, hover, navigation, rename,
    text::{Position, Range, Text},
    transport::{Received, send},
    workspace::Workspace,
};
use anyhow::{Context, Result, bail};
use loom_dialects::Diagnostic;
use loom_tools::{Message as Log, Syntax};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::Receiver,
};

/// The editor is shown progress while a larger document is checked.
const LONG_WORK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    New,
    Running,
    ShutDown,
}

#[derive(Default)]
struct Server {
    stage: Stage,
    shows_progress: bool,
    requests_sent: i32,
    workspace: Workspace,
    /// The documents whose diagnostics are out of date, closed ones among them.
    stale: BTreeSet<String>,
}

/// Why a request has no answer.
struct Refusal(ErrorCode, String);

impl From<serde_json::Error> for Refusal {
    fn from(error: serde_json::Error) -> Self {
        Self(ErrorCode::InvalidParams, error.to_string())
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self(ErrorCode::RequestFailed, error.to_string())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identifier {
    uri: String,
    language_id: Option<String>,
    version: Option<i64>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    range: Option<Range>,
    text: String,
}

/// The parameters of `didOpen`, `didChange` and `didClose`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Update {
    text_document: Identifier,
    #[serde(default)]
    content_changes: Vec<Change>,
}

/// Answers until the editor says `exit` or goes away. Diagnostics wait until no message does, so
/// a burst of typing is checked once.
pub fn serve(messages: &Receiver<Received>) -> Result<()> {
    let mut server = Server::default();
    loop {
        let received = match messages.try_recv() {
            Ok(received) => received,
            Err(_) if let Some(uri) = server.stale.pop_first() => {
                server.publish(&uri)?;
                continue;
            }
            Err(_) => match messages.recv() {
                Ok(received) => received,
                Err(_) => return Ok(()),
            },
        };
        match received {
            Ok(Message::Request(request)) => send(server.respond(request))?,
            Ok(Message::Notification(it)) if it.method == "exit" => match server.stage {
                Stage::ShutDown => return Ok(()),
                _ => bail!("the editor sent `exit` before `shutdown`"),
            },
            Ok(Message::Notification(Notification { method, params })) => {
                if let Err(error) = server.notice(&method, params) {
                    Log::placeless(&format!("`{method}` is ignored: {error}")).print();
                }
            }
            Ok(Message::Response(_)) => {}
            Err(error) => Log::placeless(&format!("a message is ignored: {error}")).print(),
        }
    }
}

/// A fault of the compiler costs one answer, and not the session. The panic hook logs its place.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, &'static str> {
    catch_unwind(AssertUnwindSafe(work)).or(Err("internal error; the server's log has the cause"))
}

fn notify(method: &str, params: Value) -> Result<()> {
    send(Notification::new(method.into(), params))
}

fn capabilities() -> Value {
    const INCREMENTAL: u32 = 2;
    json!({
        "positionEncoding": "utf-16",
        "textDocumentSync": {"openClose": true, "change": INCREMENTAL},
        "completionProvider": {"triggerCharacters": [".", "%", "@", "#", "^"], "resolveProvider": true},
        "definitionProvider": true,
        "documentFormattingProvider": true,
        "documentHighlightProvider": true,
        "documentSymbolProvider": true,
        "hoverProvider": true,
        "referencesProvider": true,
        "renameProvider": {"prepareProvider": true},
        "workspace": {"workspaceFolders": {"supported": true, "changeNotifications": true}},
    })
}

impl Server {
    fn respond(&mut self, Request { id, method, params }: Request) -> Response {
        let answer = guarded(|| self.answer(&method, params));
        match answer.unwrap_or_else(|cause| Err(Refusal(ErrorCode::InternalError, cause.into()))) {
            Ok(result) => Response::new_ok(id, result),
            Err(Refusal(code, message)) => Response::new_err(id, code as i32, message),
        }
    }

    fn answer(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let refuse = |code, cause| Err(Refusal(code, format!("`{method}` {cause}")));
        match (self.stage, method) {
            (Stage::New, "initialize") => {
                self.stage = Stage::Running;
                self.shows_progress = params["capabilities"]["window"]["workDoneProgress"] == true;
                self.workspace.start(&params);
                let identity = json!({"name": "loom-lsp", "version": env!("CARGO_PKG_VERSION")});
                return Ok(json!({"capabilities": capabilities(), "serverInfo": identity}));
            }
            (Stage::New, _) => {
                return refuse(ErrorCode::ServerNotInitialized, "came before `initialize`");
            }
            (Stage::ShutDown, _) => {
                return refuse(ErrorCode::InvalidRequest, "came after `shutdown`");
            }
            (_, "initialize") => return refuse(ErrorCode::InvalidRequest, "came twice"),
            (_, "shutdown") => {
                self.stage = Stage::ShutDown;
                self.stale.clear();
                return Ok(Value::Null);
            }
            (_, "completionItem/resolve") => return Ok(completion::resolve(params)),
            _ => {}
        }

        let document = || -> Result<&Document, Refusal> {
            let uri = <&str>::deserialize(&params["textDocument"]["uri"])?;
            Ok(self
                .workspace
                .open
                .get(uri)
                .with_context(|| format!("{uri} is not open"))?)
        };
        let offset = || -> Result<usize, Refusal> {
            Ok(document()?
                .text
                .offset(Position::deserialize(&params["position"])?))
        };
        Ok(
            match method.strip_prefix("textDocument/").unwrap_or_default() {
                "completion" => completion::at(document()?, offset()?),
                "definition" => {
                    navigation::definition(&self.workspace, document()?, offset()?).into()
                }
                "documentHighlight" => navigation::highlights(document()?, offset()?),
                "documentSymbol" => navigation::symbols(document()?),
                "formatting" => formatting::edits(document()?),
                "hover" => hover::at(document()?, offset()?).into(),
                "prepareRename" => rename::prepare(document()?, offset()?)?,
                "references" => {
                    let with_definition = params["context"]["includeDeclaration"] == true;
                    navigation::references(&self.workspace, document()?, offset()?, with_definition)
                }
                "rename" => rename::rename(
                    &self.workspace,
                    document()?,
                    offset()?,
                    <&str>::deserialize(&params["newName"])?,
                )?,
                _ => return refuse(ErrorCode::MethodNotFound, "is not supported"),
            },
        )
    }

    fn notice(&mut self, method: &str, params: Value) -> Result<()> {
        if method == "workspace/didChangeWorkspaceFolders" {
            self.workspace.change_folders(&params["event"]);
        }
        let event = method.strip_prefix("textDocument/").unwrap_or_default();
        if self.stage != Stage::Running || !["didOpen", "didChange", "didClose"].contains(&event) {
            return Ok(());
        }
        let update: Update = serde_json::from_value(params)?;
        let Identifier {
            uri,
            language_id,
            version,
            text,
        } = update.text_document;
        let syntax = match (language_id.as_deref(), self.workspace.open.get(&uri)) {
            (None, Some(open)) => open.syntax,
            (Some("mlir"), _) => Syntax::Mlir,
            _ => Syntax::of_name(&uri).unwrap_or(Syntax::Loom),
        };
        let text = match event {
            "didOpen" => Some(Text::new(text.context("it has no text")?)),
            "didChange" => {
                let old = self
                    .workspace
                    .open
                    .remove(&uri)
                    .context("the document is not open")?;
                let apply = |text: Text, change: Change| match change.range {
                    Some(range) => text.edited(range, &change.text),
                    None => Text::new(change.text),
                };
                Some(update.content_changes.into_iter().fold(old.text, apply))
            }
            _ => None,
        };
        self.stale.insert(uri.clone());
        match text {
            Some(text) => self
                .workspace
                .open
                .insert(uri.clone(), Document::new(uri, version, syntax, text)),
            None => self.workspace.open.remove(&uri),
        };
        Ok(())
    }

    fn publish(&mut self, uri: &str) -> Result<()> {
        let mut params = json!({"uri": uri, "diagnostics": []});
        if let Some(document) = self.workspace.open.get(uri) {
            let is_long = self.shows_progress && document.text.as_str().len() > LONG_WORK_BYTES;
            self.requests_sent = self.requests_sent.wrapping_add(is_long.into());
            let token = self.requests_sent;
            let progress = |value| notify("$/progress", json!({"token": token, "value": value}));
            if is_long {
                let method = "window/workDoneProgress/create".into();
                send(Request::new(token.into(), method, json!({"token": token})))?;
                let name = uri.rsplit('/').next();
                progress(json!({"kind": "begin", "title": "Checking", "message": name}))?;
            }
            let fault = |cause| {
                vec![diagnostics::convert(
                    document,
                    &Diagnostic::error(None, cause),
                )]
            };
            params["diagnostics"] = guarded(|| diagnostics::of(document))
                .unwrap_or_else(fault)
                .into();
            if let Some(version) = document.version {
                params["version"] = version.into();
            }
            if is_long {
                progress(json!({"kind": "end"}))?;
            }
        }
        notify("textDocument/publishDiagnostics", params)
    }
}
