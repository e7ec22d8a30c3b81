(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @function
(variable_declarator
  name: (identifier) @name
  value: (call_expression arguments: (arguments . [(arrow_function) (function_expression)]))
  (#match? @name "^[A-Z]")) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(assignment_expression
  left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)]) @function
(class_declaration name: (_) @name) @container
(program (lexical_declaration (variable_declarator name: (identifier) @constant)))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @constant)))
(import_statement source: (_) @import)
(export_statement source: (_) @import)
(call_expression function: [(identifier) (import)] @_f arguments: (arguments . (string) @import) (#any-of? @_f "require" "import"))
(call_expression function: [(identifier) @reference (member_expression property: (_) @reference)])
(new_expression constructor: [(identifier) @reference (member_expression property: (_) @reference)])
