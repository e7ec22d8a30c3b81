(function_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(impl_item type: (_) @name) @container
(trait_item name: (_) @name) @container
(mod_item name: (_) @name body: (_)) @container
(struct_item name: (_) @name) @type
(enum_item name: (_) @name) @type
(type_item name: (_) @name) @type
