(function_declaration name: (simple_identifier) @name) @function
(init_declaration "init" @name) @function
(class_declaration name: (_) @name) @container
(protocol_declaration name: (_) @name) @type
(source_file (property_declaration name: (pattern (simple_identifier) @constant)))
(import_declaration (identifier) @import)
(call_expression . [(simple_identifier) @reference (navigation_expression suffix: (_ suffix: (simple_identifier) @reference))])
(inheritance_specifier inherits_from: (user_type (type_identifier) @reference))
