(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @container
(object_definition name: (_) @name) @container
(trait_definition name: (_) @name) @container
(template_body (val_definition pattern: (identifier) @constant))
(import_declaration) @import
(call_expression function: [(identifier) @reference (field_expression field: (_) @reference)])
(instance_expression (type_identifier) @reference)
(extends_clause type: (type_identifier) @reference)
