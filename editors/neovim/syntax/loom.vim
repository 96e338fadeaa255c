" Highlighting for Loom. Of the patterns that match at one place, the last wins.
if exists("b:current_syntax")
  finish
endif

syntax match loomWord /[A-Za-z_$][-A-Za-z0-9_$]*/
syntax match loomType /\v(index|offset|i(1|8|16|32|64)|b?f16|f32|f64|f8E4M3|f8E5M2|vector|view|tensor|tile|buffer|encoding|pool|reg)[-A-Za-z0-9_$(]@!/
syntax match loomKey /\v[A-Za-z_$][-A-Za-z0-9_$]*\ze\s*\=/
syntax match loomOp /\v[a-z][a-z0-9_]*\.[-A-Za-z0-9_$.]+/
syntax match loomNumber /\v-?(0x\x+|\d+(\.\d+)?([eE][-+]?\d+)?|(inf|nan|true|false)[-A-Za-z0-9_$.(]@!)/
syntax match loomTimes /\v(\d|\])@1<=x/
syntax match loomValue /%[-A-Za-z0-9_$]\+/
syntax match loomSymbol /@[-A-Za-z0-9_$.]\+/
syntax match loomLabel /\^[-A-Za-z0-9_$]\+/
syntax match loomEncoding /#[-A-Za-z0-9_$.]\+/
syntax region loomString start=/"/ skip=/\\./ end=/"\|$/
syntax match loomComment "//.*" contains=@Spell

highlight default link loomWord Keyword
highlight default link loomType Type
highlight default link loomOp Statement
highlight default link loomNumber Number
highlight default link loomValue Identifier
highlight default link loomSymbol Function
highlight default link loomLabel Label
highlight default link loomEncoding Constant
highlight default link loomString String
highlight default link loomComment Comment

let b:current_syntax = "loom"
