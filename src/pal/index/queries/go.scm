(function_declaration name: (_) @name) @function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @owner))
  name: (_) @name) @function
(type_spec name: (_) @name) @type
(source_file (const_declaration (const_spec name: (identifier) @constant)))
(source_file (var_declaration [(var_spec name: (identifier) @constant) (var_spec_list (var_spec name: (identifier) @constant))]))
(import_spec path: (_) @import)
(call_expression function: [(identifier) @reference (selector_expression field: (_) @reference)])
(composite_literal type: [(type_identifier) @reference (qualified_type name: (_) @reference)])
